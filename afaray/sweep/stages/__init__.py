"""Training a stage and scoring a cell, in whichever process is asked to."""
