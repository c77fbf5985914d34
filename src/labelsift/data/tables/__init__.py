"""Label tables: from a file in any usual format to named columns of text."""
