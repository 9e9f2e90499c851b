package(default_visibility = ["//:may_use_compiler"])

cc_library(
    name = "plan",
    srcs = [
        "bundle_plan.cc",
        "costs.cc",
        "fusion_view.cc",
        "in_place_plans.cc",
        "kernel_plan.cc",
        "loop_cost.cc",
        "loop_cost.h",
        "loop_plan.cc",
        "loop_planner.cc",
        "loop_planner.h",
        "reduction_cost.cc",
        "reduction_cost.h",
        "reduction_domain.cc",
        "reduction_plan.cc",
        "reduction_planner.cc",
        "reduction_planner.h",
        "trace.cc",
    ],
    hdrs = [
        "bundle_plan.h",
        "costs.h",
        "fusion_view.h",
        "in_place_plans.h",
        "kernel_plan.h",
        "loop_plan.h",
        "reduction_domain.h",
        "reduction_plan.h",
        "trace.h",
    ],
    deps = [
        "//compiler/index",
        "//runtime:device_description",
    ],
)
