from suturescope.cli import main

main()
