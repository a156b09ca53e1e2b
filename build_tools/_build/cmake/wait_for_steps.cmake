# The build holds this lock until every object is there.
file(LOCK "${CMAKE_CURRENT_LIST_DIR}/../steps.lock")
