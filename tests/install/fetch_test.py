"""A project that fetches opsweep from a git URL, with Makefiles and no build type."""

import os
import shutil
import unittest

from support import SOURCE, Case, Project, run


class Fetched(Case):
    def publish(self):
        """The URL of a repository that holds the working tree's files."""
        repository = self.folder / "repository"
        listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=SOURCE)
        for name in listing.split("\0"):
            if (SOURCE / name).is_file():
                (repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(SOURCE / name, repository / name)
        author = "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
        run("git", "init", "-b", "main", cwd=repository)
        run("git", "add", ".", cwd=repository)
        run("git", *author, "commit", "-m", "The working tree", cwd=repository)
        return repository.as_uri()

    def test_the_example_finds_its_fault_and_passes_once_fixed(self):
        project = Project("examples/fetch_content", self.folder / "an example")
        clone = project.build / "_deps/opsweep-src"
        log = self.folder / "ccache.log"
        project.make(
            "-GUnix Makefiles",
            f"-DOPSWEEP_URL={self.publish()}",
            "-DCMAKE_CXX_FLAGS=-ffast-math",
            f"-DOPSWEEP_WERROR={os.environ['OPSWEEP_WERROR']}",
            f"-DCMAKE_CXX_COMPILER_LAUNCHER={SOURCE}/tests/install/share_cache.sh;{clone}",
            CCACHE_STATSLOG=log,
        )
        answers = log.read_text().split()
        print(f"ccache missed {answers.count('cache_miss')} of {answers.count('#')} files")

        # Neither project's settings reach the other.
        built = project.build / "_deps/opsweep-build"
        for file in built.rglob("flags.make"):
            self.assertNotIn("fast-math", file.read_text())
        own = (project.build / "CMakeFiles/row_sum_test.dir/flags.make").read_text()
        self.assertNotRegex(own, "-O2|-Wall|\\+\\+20")
        cache = (project.build / "CMakeCache.txt").read_text()
        self.assert_has(cache, "CMAKE_BUILD_TYPE:STRING=\n", "CXX_FLAGS_RELEASE:STRING=-O3")
        self.assertNotRegex(cache, "75-virtual|\nCPACK_")

        self.assertEqual(os.listdir(built / "bin"), ["opsweep"])
        said = run(built / "bin/opsweep", "run", "--device", "sim", cwd=self.folder, code=3)
        self.assert_has(said, "no built-in kernels", "--impl")
        self.assert_has(run(built / "bin/opsweep", "list", cwd=self.folder), "softmax(")

        for test in ("kernels.row_sum", "row_sum_test"):
            said = project.test("-R", test, passes=False)
            self.assert_has(said, "FAIL row_sum (sum, f32): race", "row_sum.cu:", "replay")
        self.assertTrue(list(project.source.glob("seeds/sum/*.json")))

        project.make("-DFIXED=ON")
        self.assert_has(project.test(passes=True), "0 tests failed out of 2")


if __name__ == "__main__":
    unittest.main()
