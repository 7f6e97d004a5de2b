ingot_folder(plan ingot::graph)
