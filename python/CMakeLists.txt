# Only a wheel for Python 3.12 and later asks for the stable ABI, which needs CMake 3.26.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(shardwave_python STABLE_ABI NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(shardwave_python PRIVATE shardwave::inspect shardwave::loaders shardwave::sharder)
# Other extensions have their own fmt and nlohmann/json, with which ours must not mix.
target_link_options(shardwave_python PRIVATE "LINKER:--exclude-libs,ALL")
target_compile_definitions(shardwave_python PRIVATE SHARDWAVE_VERSION="${PROJECT_VERSION}")
shardwave_warnings(shardwave_python)
# Python.h has to come before all other headers.
shardwave_quick_build(shardwave_python NO_HEADERS)

# With this binary folder on PYTHONPATH, the package imports without being installed.
set(package "${CMAKE_CURRENT_BINARY_DIR}/shardwave")
set_target_properties(shardwave_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB package_files CONFIGURE_DEPENDS shardwave/*.py shardwave/*.pyi shardwave/py.typed)
foreach(file IN LISTS package_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(shardwave_python shardwave PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS shardwave_python LIBRARY DESTINATION shardwave)
  if(SHARDWAVE_WHEEL_HDF5)
    # The program has to lie beside the libraries that scripts/wheel adds, so a script starts it.
    install(TARGETS shardwave RUNTIME DESTINATION shardwave/bin)
    install(FILES shardwave_command.py DESTINATION .)
  else()
    install(TARGETS shardwave RUNTIME DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  endif()
endif()
