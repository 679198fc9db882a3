"""Makes the index checks that remain cheap: fewer of them, and without branches."""
