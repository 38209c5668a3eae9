from counterhouse.cli.app import main

main()
