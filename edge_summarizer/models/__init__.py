"""The two networks: a detector that finds subjects, and a ResNet that embeds them. Start at `loading`.

A child process (`build.prepare`) exports the weights with torch once, and then builds a graph for this host.
The process that serves the graphs (`detector`, `encoder`) needs neither torch nor the internet.
With `model.server`, `repository` writes them for a Triton server, and `served` calls that.
"""
