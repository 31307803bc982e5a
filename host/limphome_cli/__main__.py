from limphome_cli.main import main

main()
