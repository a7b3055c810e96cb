from afaray.cli import main

main()
