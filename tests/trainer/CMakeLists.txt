shardwave_test(trainer_test SOURCES checkpoints_test.cpp schedule_test.cpp LIBRARIES shardwave::trainer)
