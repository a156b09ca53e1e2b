from build_tools._cli.main import main

raise SystemExit(main())
