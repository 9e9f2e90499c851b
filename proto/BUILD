load("//third_party:proto.bzl", "cc_proto")

package(default_visibility = ["//:__subpackages__"])

cc_proto(name = "hlo")

cc_proto(
    name = "executable",
    deps = [":hlo"],
)

cc_proto(
    name = "stored",
    deps = [":hlo"],
)
