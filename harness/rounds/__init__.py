"""A round: deal the images, plan the jobs, run them, check what they wrote, store it."""
