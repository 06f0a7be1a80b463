"""What all local weights need: their files, a device and a vocabulary."""
