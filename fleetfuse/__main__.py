from fleetfuse.cli import main

main(prog_name="fleetfuse")
