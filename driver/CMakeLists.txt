ingot_folder(driver ingot::codegen ingot::frontend)
