"""Every operation through every interface that offers it, and every command, at two sizes of data."""
