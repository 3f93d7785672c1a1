"""The ResNet that turns pictures into features. Start at `loading.load_encoder`.

A child process (`prepare`) exports the weights with torch once, then builds a graph for one input shape on
this host. The process that serves the graph (`encoder`) needs neither torch nor the network.
"""
