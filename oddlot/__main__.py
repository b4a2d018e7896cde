from oddlot.cli import main

main()
