from vocabfree.cli import main

main()
