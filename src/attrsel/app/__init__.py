"""The local web app. Like the command line, it parses, calls and shows, and computes nothing."""
