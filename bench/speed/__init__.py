"""The sections of scripts/bench that time the program, most of them beside its peers."""
