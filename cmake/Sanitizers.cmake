# Any finding ends the program, so that a test cannot pass over one.

set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -g1 -fno-omit-frame-pointer)
add_link_options(${sanitizers})
add_compile_definitions(_GLIBCXX_ASSERTIONS)
