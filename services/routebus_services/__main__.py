from routebus_services.cli.main import main

main()
