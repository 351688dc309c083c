from zhuyi.cli.main import main

main()
