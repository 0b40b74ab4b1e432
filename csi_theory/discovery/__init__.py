"""Find a rule from small labelled examples, by enumerating short programs."""
