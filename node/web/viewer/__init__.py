"""What the study page's viewer shows: pictures, how they hang, and their marks."""
