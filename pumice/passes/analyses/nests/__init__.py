"""What a scheduler needs to know of a launch by size: its loops, accesses and dependences."""
