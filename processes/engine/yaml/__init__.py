"""The reader of YAML state machines. `loading` reads any YAML safely; `flows` makes a graph of it."""
