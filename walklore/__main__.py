from walklore.cli import main

main(prog_name="walklore")
