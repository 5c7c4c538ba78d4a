"""Loading users' files and entry points, and hashing what they depend on."""
