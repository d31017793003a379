# What `vkattn ceilings` runs. The library holds none of it.
foreach(name multiply_matrices multiply_vectors read_memory)
    vka_add_shader(NAME ${name} SOURCE ${CMAKE_CURRENT_LIST_DIR}/${name}.comp TARGET vkattn_commands)
endforeach()
