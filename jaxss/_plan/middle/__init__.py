"""The parts of meet-in-the-middle that solving and counting share."""
