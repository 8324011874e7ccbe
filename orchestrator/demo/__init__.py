"""`demo`: an example story in a database of its own, with the systems that the story needs around it."""
