"""The second phase of a launch: runs each work item, and checks for faults and data races."""
