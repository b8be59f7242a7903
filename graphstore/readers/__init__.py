"""Read users' files as a stream of validated columns, by one code path for every kind of data."""
