"""The command line. Modules import their heavy parts inside the commands, so that `--help` is quick."""
