test_program(embed_python embed.c)
