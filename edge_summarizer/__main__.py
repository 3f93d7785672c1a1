from edge_summarizer.cli import main

main()
