from wwblab.cli import main

main()
