"""The recommended recogniser: dynamic time warping against templates matched to the noise in each test."""
