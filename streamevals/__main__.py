from streamevals.cli import main

main()
