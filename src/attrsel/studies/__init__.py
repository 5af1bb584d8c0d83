"""The entry points `select`, `rank`, `compare` and `inspect`: a configuration in, a result out."""
