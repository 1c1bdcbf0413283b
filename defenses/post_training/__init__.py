"""Post-training (Yan and Ng 2021): a copy of the model is tuned for each image, on the two classes in question."""
