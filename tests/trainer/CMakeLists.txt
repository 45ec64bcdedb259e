file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
shardwave_test(trainer_test SOURCES ${sources} LIBRARIES shardwave::trainer LibTorch::LibTorch)
