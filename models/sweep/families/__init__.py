"""The cases of the sweep. Each module has a table `CASES`, which models/sweep/catalogue.py lists."""
