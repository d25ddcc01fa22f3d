"""Code that is here for speed alone. No page lists it, and tests tie it to the plain forms."""
