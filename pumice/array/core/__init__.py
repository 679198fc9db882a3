"""What every array operation starts from: an array's layout, its dtype, and copies of it."""
