from erm_dual.cli.main import main

raise SystemExit(main())
