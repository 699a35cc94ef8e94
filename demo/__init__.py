"""What `inquest demo` runs. The binary carries this directory, so it imports nothing from lab/."""
