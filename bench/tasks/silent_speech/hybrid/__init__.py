"""The recommended phone recogniser: a network scores the HMM states, and a bigram scores the phone sequence."""
