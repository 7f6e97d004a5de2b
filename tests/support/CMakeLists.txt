# Helpers that several test programs share.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_test_support STATIC ${sources})
add_library(ingot::test_support ALIAS ingot_test_support)
target_compile_options(ingot_test_support PRIVATE ${INGOT_WARNINGS})
target_link_libraries(ingot_test_support PUBLIC ingot::tir GTest::gtest)
