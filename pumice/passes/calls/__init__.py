"""The passes that decide which calls stay calls: of users' functions, and of the library's."""
