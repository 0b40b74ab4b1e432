"""The keys of a config, how they are read, and the schedule that they give."""
