from jaxwl._cli import main

main()
